"""aeval tests agent skills as shipped. Start reading at `pipeline.py`."""

__version__ = "0.2.0"
