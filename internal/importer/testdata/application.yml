spring:
  cloud:
    stream:
      bindings:
        input-0: { destination: orders, binder: east }
        output-0: { destination: ORDERS, binder: snowflake }
        input-1: { destination: returns, binder: east }
        output-1: { destination: DB.PUBLIC.RETURNS, binder: snowflake }
        input-2: { destination: spare, binder: east }
      binders:
        east:
          type: solace
          environment:
            solace.java:
              host: tcp://localhost:55555
              msgVpn: shop
              client-username: ${OLD_USER:ingest}
              clientPassword: MARKER-password
      snowflake:
        default:
          producer:
            database: DB
            schema: PUBLIC
            provisioning-mode.tables: CREATE

solace:
  connector:
    workflows:
      0:
        enabled: true
        acknowledgment:
          publish-async: true
          back-pressure-threshold: 500
        transform:
          source-payload.content-type: application/json
          expressions:
            - transform: "target['headers']['id'] = source['headers']['solace_correlationId']"
            - transform: "target['payload']['order']['total due'] = source['payload']['lines'][0]['price']"
            - transform: "target['payload']['tenant'] = source['headers']['tenant']"
            - transform: "target.payload.origin = 'east'"
      1:
        enabled: true
      2:
        enabled: false

snowflake:
  url: sandbox-local.snowflakecomputing.com:443
  username: EVSNOW
  private-key-path: key.p8

logging.level.root: INFO
