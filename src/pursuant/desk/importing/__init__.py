"""Reading purchases from CSV or JSON Lines, as spreadsheets and other systems save them."""

from pursuant.desk.importing.reading import read_purchases

__all__ = ["read_purchases"]
