"""The coding clients. Each is one module or folder, behind the protocol in `protocol.py`."""
