import pytest

from duckrough.tracking.exchange import Exchange


@pytest.fixture
def fed(monkeypatch):
    """The chunks that SQL has sent, with the name of their part."""
    chunks, feed = [], Exchange._take_in
    monkeypatch.setattr(Exchange, "_take_in", lambda *sent: chunks.append(sent[1:]) or feed(*sent))
    return chunks
