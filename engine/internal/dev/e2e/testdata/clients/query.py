"""Runs each argument with Snowflake's Python connector, and prints its rows as one line of JSON."""

import json
import os
import sys
from urllib.parse import urlparse

import snowflake.connector

url = urlparse(os.environ["SNOWFLAKE_URL"])
with snowflake.connector.connect(
    protocol=url.scheme,
    host=url.hostname,
    port=url.port,
    account=os.environ["SNOWFLAKE_ACCOUNT"],
    user=os.environ["SNOWFLAKE_USER"],
    private_key_file=os.environ["SNOWFLAKE_PRIVATE_KEY_FILE"],
    warehouse=os.environ["SNOWFLAKE_WAREHOUSE"],
    # These three would reach other hosts.
    disable_ocsp_checks=True,
    platform_detection_timeout_seconds=0.0,
    session_parameters={"CLIENT_TELEMETRY_ENABLED": False},
) as connection:
    for statement in sys.argv[1:]:
        try:
            rows = connection.cursor().execute(statement).fetchall()
        except snowflake.connector.ProgrammingError as e:
            rows = [[e.errno]]
        print(json.dumps([[None if value is None else str(value) for value in row] for row in rows]))
