import pytest

from duckrough.tracking.exchange import Exchange


@pytest.fixture
def fed(monkeypatch):
    """The chunks that SQL has sent, with the name of their part."""
    chunks, feed = [], Exchange.feed
    monkeypatch.setattr(Exchange, "feed", lambda *sent: chunks.append(sent[1:]) or feed(*sent))
    return chunks
