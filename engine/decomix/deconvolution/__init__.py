"""One method on one table: prepare the data, solve, restore the labels."""
