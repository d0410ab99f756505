"""Who exists and who gets in: tenants, identities, tokens, machines, browsers and sharing."""
