"""R8: emitted events are in the source's catalog."""

from __future__ import annotations

from pursuant.avouch.checks.run import Run


def check(run: Run) -> None:
    if run.facts.event_catalog is None:
        run.lacks("eventCatalog", "events are in the catalog", "unknown_event")
        return
    catalog = set(run.facts.event_catalog)
    for action in run.ontology.actions.values():
        for event, at in action.node["emits"].names().items():
            if event not in catalog:
                message = f'{action.id} emits "{event}", which is not in the catalog'
                help = run.hint(event, catalog)
                run.flag("unknown_event", f"{action.id}:{event}", at, message, help)
