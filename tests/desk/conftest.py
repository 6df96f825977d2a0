import shutil

import pytest

from pursuant.desk import Shop
from tests.desk.support import SHOP_ANSWERS, Clock, Steered, decided, project


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """A database with every table and no case, so that each test need not migrate its own."""
    scratch = tmp_path_factory.mktemp("migrated")
    (scratch / "pursuant.yaml").write_text("version: 1\n")
    Shop(scratch, f"sqlite:///{scratch / 'ledger.db'}", Steered(scratch / "sandbox.db")).close()
    return scratch / "ledger.db"


@pytest.fixture
def sqlite_url(migrated, tmp_path):
    return f"sqlite:///{shutil.copy(migrated, tmp_path)}"


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def bank(tmp_path, clock):
    return Steered(tmp_path / "sandbox.db", clock=clock)


@pytest.fixture
def folder(tmp_path):
    return project(tmp_path / "shop", "shop")


@pytest.fixture
def new_shop(folder, sqlite_url, bank, clock):
    """With every question open."""
    with Shop(folder, sqlite_url, bank, clock=clock) as shop:
        yield shop


@pytest.fixture
def shop(folder, sqlite_url, bank, clock):
    with Shop(decided(folder, **SHOP_ANSWERS), sqlite_url, bank, clock=clock) as shop:
        yield shop


@pytest.fixture
def any_shop(folder, ledger_url, bank, clock):
    """On each database in turn."""
    with Shop(decided(folder, **SHOP_ANSWERS), ledger_url, bank, clock=clock) as shop:
        yield shop
