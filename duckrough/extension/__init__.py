"""The extension that other clients load: a C stub that starts Python, and passes calls to it."""
