"""Builds a job's model, strategy and privacy from the names in this machine's catalog."""

from fedcarbon.algorithm import Algorithm
from fedcarbon.conf import catalog, code, objects
from fedcarbon.job import Choice, Job
from fedcarbon.privacy.settings import Privacy


def algorithm_of(job: Job, group: str = "model") -> Algorithm:
    """The objects that `job` names. Its model is an entry of the catalog's `group`."""
    model, strategy = catalog.build(group, job.model), catalog.build("strategy", job.strategy)
    return Algorithm(job, model, strategy, privacy_of(job.privacy))


def code_of(job: Job) -> list[str]:
    """Fingerprints of all the code that the job's results depend on."""
    marks = [code.of_class(Algorithm)]
    for group, choice in ("model", job.model), ("strategy", job.strategy), ("privacy", job.privacy):
        marks.append(choice.options.get(objects.OBJECT) or code.of_class(catalog.kind(group, choice.name)))
    return marks


def privacy_of(choice: Choice) -> Privacy:
    """The privacy that `choice` names."""
    return catalog.build("privacy", choice)


class CatalogResolver:
    """The resolver of a deployed site. A server can make it build nothing but the entries that it has installed."""

    def algorithm(self, job: Job) -> Algorithm:
        return algorithm_of(job)

    def privacy(self, choice: Choice) -> Privacy:
        return privacy_of(choice)
