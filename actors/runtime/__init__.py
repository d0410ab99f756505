"""What every part of a host runs on: the clock, leases, supervision, metrics, and announcing on the bus."""
