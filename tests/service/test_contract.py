"""The OpenAPI document, and the running service held against it."""

import json
import subprocess
from pathlib import Path

from propensa_service.app import routes
from tests.service.servers import CHEAP, students
from tests.support.server import PROPENSA

CONTRACT = routes().openapi()
SCHEMAS = CONTRACT["components"]["schemas"]
OPERATIONS = [operation for methods in CONTRACT["paths"].values() for operation in methods.values()]
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"


def test_the_exported_contract_is_current():
    exported = json.loads((Path(__file__).parents[2] / "openapi/openapi.json").read_text())
    assert exported == CONTRACT, "Run: propensa openapi > openapi/openapi.json"


def test_every_operation_parameter_and_field_is_described():
    bare = [operation["operationId"] for operation in OPERATIONS if not operation.get("description")]
    for operation in OPERATIONS:
        bare += [each["name"] for each in operation.get("parameters", []) if not each.get("description")]
    for name, schema in SCHEMAS.items():
        for key, field in schema.get("properties", {}).items():
            if not (SCHEMAS.get(field.get("$ref", "").rpartition("/")[2], {}) | field).get("description"):
                bare.append(f"{name}.{key}")
    assert bare == []


def test_the_contract_suits_client_generators():
    assert all(len(operation["operationId"]) <= 20 for operation in OPERATIONS)
    assert all(name.isalnum() for name in SCHEMAS) and "prefixItems" not in json.dumps(CONTRACT)
    methods = SCHEMAS["AnalysisRequest"]["properties"]["methods"]["anyOf"][0]["items"]
    assert methods["discriminator"]["propertyName"] == "type"


def nodes(part):
    if isinstance(part, dict):
        yield part
    for each in part.values() if isinstance(part, dict) else part if isinstance(part, list) else []:
        yield from nodes(each)


def test_the_contract_has_no_shape_that_a_csharp_client_cannot_read_or_write():
    for node in nodes(SCHEMAS):
        assert len([option for option in node.get("anyOf", []) if option != {"type": "null"}]) <= 1, node
        if node.get("type") in ("number", "integer"):
            assert node.get("format") in ("double", "int64"), node
    for name, schema in SCHEMAS.items():
        assert set(schema.get("x-enum-varnames", [])) >= {value for value in schema.get("enum", []) if "_" in value}
        for key, field in schema.get("properties", {}).items():
            assert key == "type" or not {"const", "type"} <= set(field), f"{name}.{key}"
            for node in nodes(field):
                if name != "Upload" and ("enum" in node or "const" in node):
                    assert node is field and key in schema["required"], f"{name}.{key}"


def test_every_reference_in_the_contract_leads_to_a_schema_of_its_own():
    used = [node["$ref"].rpartition("/")[2] for node in nodes(CONTRACT) if "$ref" in node]
    assert set(used) == set(SCHEMAS)
    assert [name for name in SCHEMAS if "enum" in SCHEMAS[name] and used.count(name) > 1] == []


def test_generated_requests_get_no_5xx_and_no_answer_outside_the_schema(server, client, study, tmp_path):
    # Real ids, so that the generated requests also reach what lies behind a 404.
    spare = client.submit(client.upload(students()), CHEAP)
    real = [
        ("^/v1/analyses/", "GET", study.id),
        ("^/v1/analyses/", "POST", spare),
        ("^/v1/datasets/", "GET", study.dataset),
    ]
    (tmp_path / "schemathesis.toml").write_text(
        "".join(
            f'[[operations]]\ninclude-path-regex = "{path}"\ninclude-method = "{method}"\n'
            f'parameters = {{ id = "{id}" }}\n'
            for path, method, id in real
        )
    )
    run = subprocess.run(
        [
            PROPENSA.with_name("schemathesis"),
            *f"run {server.url}/openapi.json --checks {CHECKS} --seed 1 --max-examples 10".split(),
            *["--phases", "examples,fuzzing", "--suppress-health-check", "all", "--exclude-method", "DELETE"],
            *["--header", f"Authorization: {client.headers['authorization']}"],
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert server.events("request", target_id=study.id, route="/v1/analyses/{id}/balance", status=200)
