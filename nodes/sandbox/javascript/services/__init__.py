"""What the scripts in runtime/ leave to Python. None of it waits, keeps state or reaches outside."""
