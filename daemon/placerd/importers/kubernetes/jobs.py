"""A Job as a workload that has the pods which it would run now."""

from dataclasses import replace

from pydantic.alias_generators import to_camel

from placerd.importers.kubernetes.controllers import Pods, of_template
from placerd.importers.kubernetes.fields import Note
from placerd.importers.kubernetes.objects import Controller, ControllerSpec, Job, JobSpec
from placerd.importers.kubernetes.reading import Found
from placerd.importers.kubernetes.workloads import YEAR_S, Workload, of_pod
from placerd.model import limits


def of_job(found: Found[Controller], job: Job, pods: Pods) -> list[Workload]:
    """`pods` are those that have a node. Any beyond its count are workloads of their own."""
    note, spec, deadline_s = found.origin.note, job.spec, job.spec.active_deadline_seconds
    status = (found.earlier if isinstance(found.earlier, Job) else job).status
    for name in sorted(spec.model_fields_set & ControllerSpec.model_fields.keys() - {"template"}):
        note(f"the field {to_camel(name)!r}, which a Job does not have")
    is_complete = spec.completions is not None and status.succeeded >= spec.completions
    is_emptied = spec.completions is None and status.succeeded > 0 and not pods
    if status.has_ended or is_complete or is_emptied or deadline_s == 0:
        note("a Job that has finished")
        return of_its_pods(pods)
    count = _count(spec, status.succeeded, len(pods), note)
    running = [of_pod(pod) for pod in sorted(pods, key=lambda pod: pod.object.metadata.name)]
    kept, surplus = running[:count], [*map(_as_job, running[count:])]
    wanted = _as_job(of_template(found, job, count), deadline_s)
    if deadline_s and kept:
        note("how long it has run; its activeDeadlineSeconds start again when it is applied")
    if not kept:
        wanted.options["wait_s"] = min(deadline_s or YEAR_S, YEAR_S)
        return [*surplus, wanted]
    adopted = wanted.adopting(dict(enumerate(kept)))
    grown = replace(adopted, count=count, fewest=wanted.fewest, is_running=False)
    return [*surplus, adopted, *[grown] * (count > len(kept))]


def of_its_pods(pods: Pods) -> list[Workload]:
    """Those of a Job that is no workload itself."""
    return [_as_job(of_pod(pod)) for pod in pods]


def _as_job(workload: Workload, deadline_s: int | None = None) -> Workload:
    """Without a `run_s`, an agent would start it again each time that it has succeeded."""
    run_s = min(deadline_s or limits.SECONDS, limits.SECONDS)
    return replace(workload, options=workload.options | {"run_s": run_s})


def _count(spec: JobSpec, succeeded: int, running: int, note: Note) -> int:
    if spec.suspend:
        return 0
    if spec.completions is None:  # its pods share a queue, and none starts once one has succeeded
        return min(spec.parallelism, running) if succeeded else spec.parallelism
    left = spec.completions - succeeded
    if left > spec.parallelism > 0:
        note("completions beyond its parallelism; no replica follows one that completes")
    return min(spec.parallelism, left)
