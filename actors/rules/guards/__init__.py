"""What limits an agent: quotas, loop detection, the secret scan, and the record of its refusals."""
