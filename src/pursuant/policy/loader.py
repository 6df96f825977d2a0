"""From files to a `Project`. Whatever cannot be used raises `PolicyError`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from pursuant.base.errors import InputError, Place, PolicyError, Problem, bad_input, suggest
from pursuant.base.folder import Folder
from pursuant.base.memory import collector_paused
from pursuant.base.models import Section, read, read_key
from pursuant.base.yamlfile import Map, load_yaml
from pursuant.policy.action import Action
from pursuant.policy.answer_types import infer_types
from pursuant.policy.groupings import add_groupings
from pursuant.policy.project import PROJECT_FILE, Project
from pursuant.policy.register_joining import read_decisions
from pursuant.policy.rules import RuleAction
from pursuant.policy.shortform import implied_questions, read_action, read_passed, read_question
from pursuant.policy.spec import ProjectSpec, Sources
from pursuant.policy.totals import Total
from pursuant.sources.cites import Library
from pursuant.sources.reading import read_document

if TYPE_CHECKING:
    from pursuant.policy.ontology.loader import OntologyLoader

AVOUCH_CONFIG = "avouch.config.json"  # strict JSON, which has its own reader


def locate(path: Path) -> tuple[Folder, str]:
    """The folder of a project, and the name of the file that it is opened by."""
    path = path.absolute()
    if path.is_file():
        return Folder(path.parent), path.name
    for name in (PROJECT_FILE, AVOUCH_CONFIG):
        if (path / name).exists():
            return Folder(path), name
    message = f"there is no {PROJECT_FILE} in {path}" if path.is_dir() else f"there is no {path}"
    help = "name a project with -p, or start one with `pursuant init`"
    raise PolicyError(Problem("no-project", message, help=help))


@collector_paused()
def read_project(folder: Folder, file: str) -> Project:
    project = Project(folder, file)
    try:
        data = None if file == AVOUCH_CONFIG else load_yaml(folder.text(file), file)
        if file == PROJECT_FILE or not _read_avouch_file(project, data):
            _read_project_file(project, read(ProjectSpec, data, file))
        infer_types(project)
        read_decisions(project)
    except InputError as error:
        raise PolicyError(*error.problems) from None
    return project


def read_library(folder: Folder, file: str) -> Library:
    """Only the documents, which can be read while the rules are still wrong or unwritten."""
    data = None if file == AVOUCH_CONFIG else load_yaml(folder.text(file), file)
    if file != PROJECT_FILE and not (isinstance(data, dict) and "sources" in data):
        return Library({})
    read(dict[str, Any], data, file)
    return _read_sources(folder, read_key(Sources, cast(Map, data), "sources"))


def _read_avouch_file(project: Project, data: Any) -> bool:
    """Reads an avouch.config.json or a bare ontology; False if the file is neither."""
    from pursuant.avouch.config import is_config, read_config

    if is_config(project.file, data):
        named = read_config(project.folder, project.file).ontology
        loader = _read_ontology(project, named.file, named.place)
    elif isinstance(data, dict) and ("formatVersion" in data or "actionTypes" in data):
        loader = _read_ontology(project, project.file, None)
    else:
        return False
    _add_ontology(loader, ProjectSpec(version=1))
    return True


def _read_ontology(project: Project, file: str, place: Place | None) -> OntologyLoader:
    from pursuant.policy.ontology.loader import OntologyLoader  # most projects have none

    return OntologyLoader(project, file, place)


def _add_ontology(loader: OntologyLoader, spec: ProjectSpec) -> None:
    loader.add_questions(spec.questions)
    _each(loader.ontology.declared.actions, lambda name: loader.add_action(name, spec))


def _read_project_file(project: Project, spec: ProjectSpec) -> None:
    project.spec = spec
    project.library = _read_sources(project.folder, spec.sources)
    questions, actions = spec.questions, spec.actions
    loader = None
    if spec.avouch:
        loader = _read_ontology(project, spec.avouch, spec.place("avouch"))
    elif "evidence" in spec.source:
        message = "evidence is checked against an ontology, and this project names none"
        raise bad_input("missing-key", message, spec.place("evidence"), "add avouch: FILE")
    gaps = loader.gaps if loader else ()
    _each(questions, lambda id: project.questions.update({id: read_question(questions, id, gaps)}))
    if loader:
        _add_ontology(loader, spec)

    def add_action(name: str) -> None:
        if name in actions:
            project.actions[name], project.scopes[name] = read_action(name, spec, project.questions)
        else:
            project.actions[name] = read_passed(name, spec, project.questions)
        if isinstance(action := project.actions[name], RuleAction):
            implied = implied_questions(action, project.questions)
            project.questions.update({question.id: question for question in implied})

    for name, place in spec.pass_.placed():
        if name in actions or name in project.actions:
            help = "to give a read a rule, put the rule under the project's rules, with `for`"
            message = f"{name} has rules, so it cannot also pass"
            raise bad_input("conflicting-keys", message, place, help)
    _check_shared_rules(spec, project.actions)
    _each(dict.fromkeys(n for n in (*actions, *spec.pass_) if n not in project.actions), add_action)
    _check_action_names(project)
    add_groupings(project)
    if spec.fixed and not spec.avouch:  # an ontology may read any source and field
        _check_fixed(spec, project.actions.values())
    project.fixed = frozenset(spec.fixed)


def _check_shared_rules(spec: ProjectSpec, of_the_ontology: Collection[str]) -> None:
    """An action that a rule failed to reach would run without it."""
    known = [*spec.actions, *spec.pass_]
    for id, rule in spec.rules.items():
        for name, place in rule.for_.placed():
            if name in of_the_ontology:
                message = f"rule {id} cannot be for {name}, whose rules are in the ontology"
                raise bad_input("conflicting-keys", message, place)
            if name not in known:
                message = f'rule {id} is for "{name}", which is in neither actions nor pass'
                raise bad_input("unknown-name", message, place, suggest(name, known))


def _check_fixed(spec: ProjectSpec, actions: Collection[Action]) -> None:
    sources = {n for action in actions for x in action.formulas for n in x.fields_of("facts")}
    if "" in sources:  # a rule picks its source at run time
        return
    fields = {name for action in actions for name in action.fields_read or ()}
    for entry, place in spec.fixed.placed():
        source = next((each for each in sources if f"{entry}.".startswith(f"{each}.")), None)
        if source is None:
            message = (
                f"fixed lists {entry}, which does not start with a fact source that a rule reads"
            )
            help = suggest(entry.removeprefix("facts.").partition(".")[0], sources)
            raise bad_input("unknown-name", message, place, help)
        for name in entry.removeprefix(source).split(".")[1:]:
            if name not in fields:
                message = f'fixed lists {entry}, and no rule names "{name}"'
                raise bad_input("unknown-name", message, place, suggest(name, fields))


def _each(names: Iterable[str], add: Callable[[str], None]) -> None:
    """Read them all, so that one run reports a mistake in each."""
    problems: list[Problem] = []
    for name in names:
        try:
            add(name)
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*dict.fromkeys(problems))


def _read_sources(folder: Folder, sources: Section[str]) -> Library:
    return Library(
        {
            name: read_document(folder.read(file, sources.place(name)), file)
            for name, file in sources.items()
        }
    )


def _check_action_names(project: Project) -> None:
    """A misspelt name would block nothing, or count nothing."""
    named = [(n, f"question {q.id}", q.place) for q in project.questions.values() for n in q.blocks]
    owned: list[tuple[str, Total, list[str]]] = []
    for action in project.actions.values():
        execution = action.execution
        owned += [(f"total {id}", each, []) for id, each in execution.totals.items()]
        owned += [(f"earlier.{id}", each, [action.name]) for id, each in execution.earlier.items()]
    named += [(name, owner, total.place) for owner, total, _ in owned for name in total.actions]
    for name, owner, place in named:
        if name not in project.actions:
            message = f'{owner} names "{name}", which is not an action'
            raise bad_input("unknown-name", message, place, suggest(name, project.actions))
    for owner, total, readers in owned:
        for name in (*total.actions, *readers):
            total.check_counts(owner, name, project.actions[name].parameters)
