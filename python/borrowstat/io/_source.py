from .._base.source import Source as Source
