"""What every layer shares: arrays, checks, errors, results, statuses and threads."""
