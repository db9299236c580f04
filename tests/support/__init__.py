"""What the tests share. tests/conftest.py hands most of it out as fixtures."""
