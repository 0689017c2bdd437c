"""The alert rules and the dashboard's queries, through promtool. monitoring_test.cpp checks the names that they use."""

import json
from pathlib import Path

import pytest
from harness import run

ETC = Path(__file__).resolve().parents[2] / "etc"
HEALTHY = {"snapshot_timestamp_seconds": "0+60x1500", "plugin_active": 1, "pool_enforced": 1, "pool_watched": 1, "pool_paused": 0, "pool_window_active": 0,
           "pool_standing_aside": 0, "pool_oldest_wait_seconds": 60, "pool_jobs_running": 2, "pool_nodes": 12, "pool_nodes_down": 3}


def test_the_rules_and_the_dashboards_queries_parse(tmp_path):
    panels = json.loads((ETC / "grafana-dashboard.json").read_text())["panels"]
    rules = [{"record": f"panel{panel['id']}:{target['refId']}", "expr": target["expr"]} for panel in panels for target in panel["targets"]]
    assert rules
    (tmp_path / "queries.yml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    run("promtool", "check", "rules", ETC / "alerts.yml", tmp_path / "queries.yml")


@pytest.mark.parametrize("changes, after, firing", [
    ({}, "25h", None),
    (dict.fromkeys(HEALTHY), "1h", "MetricsMissing"),
    ({"snapshot_timestamp_seconds": 0}, "8m", None),
    ({"snapshot_timestamp_seconds": 0}, "15m", "MetricsStale"),
    ({"plugin_active": 0}, "10m", "PluginInert"),
    ({"pool_watched": 0}, "1h", "PoolUnwatched"),
    ({"pool_watched": 0, "pool_enforced": 0}, "1h", None),
    ({"pool_standing_aside": "1+0x5 0+0x1500"}, "16m", None),
    ({"pool_standing_aside": 1}, "16m", "StandingAside"),
    ({"pool_oldest_wait_seconds": 8000}, "1h", "LongWait"),
    ({"pool_jobs_running": 0}, "1h", "PoolStuck"),
    ({"pool_jobs_running": 0, "pool_oldest_wait_seconds": 0}, "1h", None),
    ({"pool_jobs_running": 0, "pool_window_active": 1}, "1h", None),
    ({"pool_jobs_running": 0, "pool_oldest_wait_seconds": 8000, "pool_paused": 1}, "1h", None),
    ({"pool_paused": 1}, "25h", "PoolLeftPaused"),
    ({"pool_nodes_down": 4}, "1h", "NodesDown"),
])
def test_each_alert_fires_alone_and_only_for_its_cause(tmp_path, changes, after, firing):
    series = [{"series": f"nodeslot_{name}" + ('{pool="h100"}' if name.startswith("pool_") else ""),
               "values": value if isinstance(value, str) else f"{value}+0x1500"}
              for name, value in {**HEALTHY, **changes}.items() if value is not None]
    check = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": after,
             "exp_samples": [{"labels": f'{{alertname="Nodeslot{firing}"}}', "value": 1}] if firing else []}
    (tmp_path / "test.yml").write_text(json.dumps({
        "rule_files": [str(ETC / "alerts.yml")], "tests": [{"interval": "1m", "input_series": series, "promql_expr_test": [check]}]}))
    run("promtool", "test", "rules", tmp_path / "test.yml")
