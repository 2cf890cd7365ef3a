"""What is known of values before a run, and the mistakes that this reveals."""
