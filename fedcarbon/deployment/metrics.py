"""A `Status` in Prometheus' text format, as node_exporter's textfile collector reads it."""

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from fedcarbon.deployment.status import Status


def exposition(status: Status) -> str:
    """The metrics' text. Each has the label `kit`, so that several kits can share a machine."""
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, value: float, **labels: str) -> None:
        metric = Gauge(f"fedcarbon_{name}", meaning, ["kit", *labels], registry=registry)
        metric.labels(kit=status.name, **labels).set(value)

    gauge("build_info", "The release.", 1, role=status.role, version=status.version, protocol=str(status.protocol))
    gauge("up", "Whether the service is in working order.", not status.errors)
    gauge("warnings", "How many things need an operator soon.", len(status.warnings))
    gauge("disk_free_bytes", "The room on the kit's disk.", status.free_bytes)
    if status.certificate_expires:
        gauge("certificate_expiry_timestamp_seconds", "When it expires.", status.certificate_expires.timestamp())
        gauge("run_active", "Whether a run is going on.", bool(status.running))
    if status.last_run:
        gauge("last_run_timestamp_seconds", "When the last run finished.", status.last_run.finished.timestamp())
        gauge("last_run_sites_without_forecast", "How many sites it gave none.", len(status.last_run.no_forecast))
    if status.budget:
        gauge("privacy_epsilon_spent", "What all runs have cost the site.", status.budget.spent)
        gauge("privacy_epsilon_limit", "What the site's policy allows.", status.budget.limit)
    if status.sites:
        connected = Gauge("fedcarbon_site_connected", "Whether it is connected.", ["kit", "site"], registry=registry)
        for site, presence in status.sites.items():
            connected.labels(status.name, site).set(presence == "connected")
    return generate_latest(registry).decode()
