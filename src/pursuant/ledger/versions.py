"""Every version of the policy that a gate has opened, so that any receipt can be decided again."""

from __future__ import annotations

import base64
from typing import Any

from sqlalchemy import Connection, select

from pursuant.base.errors import NotFound
from pursuant.base.folder import Folder
from pursuant.ledger import codec
from pursuant.ledger.database import Ledger
from pursuant.ledger.schema import folders, versions
from pursuant.ledger.statements import upsert
from pursuant.policy.loader import read_project
from pursuant.policy.policy import Policy
from pursuant.questions.model import Answer
from pursuant.sources.cites import Cite


def store(ledger: Ledger, policy: Policy) -> None:
    with ledger.read() as db:
        if db.scalar(select(versions.c.digest).where(versions.c.digest == policy.version)):
            return
    folder = policy._project.folder
    files = {name: base64.b64encode(data).decode() for name, data in folder.files.items()}
    version = {
        "digest": policy.version,
        "folder": folder.digest(),
        "file": policy._project.file,
        "answers": codec.encode([a.to_dict() for a in policy._answers.given.values()]),
        "opened_at": ledger.clock(),
    }
    with ledger.write() as db:
        upsert(db, folders, {"digest": folder.digest(), "files": codec.encode(files)})
        upsert(db, versions, version)


def load(db: Connection, digest: str) -> Policy:
    """Its quotes are not checked again: they were when it was opened."""
    query = select(versions, folders.c.files).join(folders, folders.c.digest == versions.c.folder)
    row = db.execute(query.where(versions.c.digest == digest)).first()
    if row is None:
        raise NotFound(f"the ledger has no policy version {digest}")
    files = {name: base64.b64decode(data) for name, data in codec.decode(row.files).items()}
    answers = map(answer_from_dict, codec.decode(row.answers))
    return Policy(read_project(Folder(None, files), row.file), {a.question: a for a in answers})


def answer_from_dict(data: dict[str, Any]) -> Answer:
    return Answer(**{**data, "cite": data["cite"] and Cite(**data["cite"])})
