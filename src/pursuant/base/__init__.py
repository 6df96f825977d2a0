"""What every package shares: errors with a place, file reading, plain data, time and money."""
