"""Files and logs, handled so that neither leaks."""
