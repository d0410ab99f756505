"""The OpenAPI document, and that a real room answers as it says."""

import json

import httpx2
import pytest
from openapi_spec_validator import validate

from bus.contract.catalog import API
from dashboard.openapi import document
from tests.waiting import PATIENCE_S
from tests.workplace import Workplace

EXAMPLES = 40  # of each operation


def test_the_document_is_valid_and_has_every_operation():
    validate(parsed := json.loads(document()))
    assert set(parsed["paths"]) == {f"/api/{op}" for op in API}


@pytest.mark.slow
def test_generated_requests_get_no_server_error_and_only_results_of_the_declared_type(machine):
    import schemathesis
    from hypothesis import HealthCheck, Phase, given, seed, settings, strategies
    from schemathesis.checks import not_a_server_error
    from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

    machine.up()
    served = httpx2.get(f"{machine.url}/openapi.json", trust_env=False, timeout=PATIENCE_S)
    schema = schemathesis.openapi.from_dict(served.json())
    checks, answered = [not_a_server_error, content_type_conformance, response_schema_conformance], set()
    for number, op in enumerate(sorted(API)):

        @seed(number)
        @settings(
            max_examples=EXAMPLES,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
            phases=[Phase.generate],
        )
        @given(schema[f"/api/{op}"]["POST"].as_strategy(), strategies.integers(0, 3))
        def send(op, place, case, how):
            if how:  # random names and ids find nothing, so most requests get those that exist
                kept = {name: value for name, value in case.body.items() if how > 1 or name in required(op)}
                case.body = {name: place.known.get(name, value) for name, value in kept.items()} | place.needed
            if "url" in case.body:  # the room must not look up a made-up host
                case.body["url"] = place.known["url"]
            headers = {"Authorization": f"Bearer {place.token}"} | place.headers
            if case.call_and_validate(base_url=machine.url, headers=headers, checks=checks).status_code == 200:
                answered.add(op)

        with Workplace(machine, f"t{number}") as place:  # one each, since some end the caller's token or role
            place.prepare(op)
            send(op, place)
    assert set(API) - answered == set()


def required(op):
    return {name for name, field in API[op].model_fields.items() if field.is_required()}
