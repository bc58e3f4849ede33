"""`python -m scripts.dashboards` writes the chart's dashboards; with --check it only compares them."""

import json
from pathlib import Path

import click
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from scripts.dashboards.jobs import jobs_dashboard
from scripts.dashboards.storage import storage_dashboard

CHART_FOLDER = Path(__file__).parents[2] / "charts" / "kubereduce" / "dashboards"


@click.command()
@click.option("--check", is_flag=True, help="Write nothing, and fail if a file is out of date.")
@click.option("--folder", type=click.Path(file_okay=False, path_type=Path), default=CHART_FOLDER)
def main(check: bool, folder: Path) -> None:
    for name, dashboard in (("storage", storage_dashboard()), ("jobs", jobs_dashboard())):
        path = folder / f"kubereduce-{name}.json"
        text = json.dumps(dashboard, cls=JSONEncoder, indent=1, sort_keys=True) + "\n"
        if not check:
            path.write_text(text)
        elif not path.exists() or path.read_text() != text:
            raise click.ClickException(f"{path} is out of date; run python -m scripts.dashboards")


if __name__ == "__main__":
    main()
