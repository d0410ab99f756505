"""Who is calling: identities, rights, tokens, and which circle a caller means."""
