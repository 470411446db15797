"""Figures and the HTML report. Studies describe figures as data, so nothing here knows a kind of study."""
