-- Those of the token that enrolled it. An admin who issues a token in a human's name must not shed that mark by enrolling
-- a passkey with it, so each session that the passkey signs in has it too.
ALTER TABLE passkeys ADD COLUMN issuer uuid, ADD COLUMN issued_at timestamptz;
