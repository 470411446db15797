"""The functions behind `import decomix`."""
