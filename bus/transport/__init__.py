"""NATS: the connection, the subjects and the stream, and sending a request over them."""
