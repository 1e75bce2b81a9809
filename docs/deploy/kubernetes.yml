# One hub, shared by two replicas through Postgres. docs/deploy/README.md says how to make the secret.
apiVersion: v1
kind: ConfigMap
metadata:
  name: evsnow
data:
  evsnow.toml: |
    eventhub_namespace = "myspace.servicebus.windows.net"
    environment = "production"

    [control]
    backend = "postgres"
    target_db = "evsnow"
    postgres = { host = "postgres.example.com", user = "evsnow" }

    [snowflake_connection]
    account = "myorg-myaccount"
    user = "EVSNOW"
    private_key_file = "/secrets/snowflake-key.p8"
    warehouse = "COMPUTE_WH"

    [event_hubs.ORDERS]
    name = "orders"
    consumer_group = "evsnow"

    [snowflake_configs.SALES]
    database = "INGESTION"
    schema_name = "SALES"
    table_name = "ORDERS"

    [[mappings]]
    source = "ORDERS"
    target = "SALES"
---
# A StatefulSet, since each replica's dead letters are files that must outlive its pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: evsnow
spec:
  serviceName: evsnow
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/name: evsnow }
  template:
    metadata:
      labels: { app.kubernetes.io/name: evsnow }
    spec:
      # The drain and the last checkpoint may each take close_timeout_seconds, which is 60.
      terminationGracePeriodSeconds: 130
      automountServiceAccountToken: false
      # The variables of a Service such as postgres or kafka could be taken for settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: evsnow }
      containers:
        - name: evsnow
          image: registry.example.com/evsnow:v1.2.3
          env:
            - { name: AZURE_EVENTHUB_CONNECTION_STRING_FILE, value: /secrets/hub-connection-string }
            - { name: CONTROL_PG_PASSWORD_FILE, value: /secrets/postgres-password }
          ports:
            - { name: metrics, containerPort: 9464 }
          # An outage elsewhere never fails this one, since a restart would not fix it.
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          # evsnow fits its buffer to the memory limit. This one has room for the default buffer, and for a console by exec.
          resources:
            requests: { cpu: 250m, memory: 640Mi }
            limits: { memory: 640Mi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          # No subPath: Kubernetes never updates a file that is mounted by one.
          volumeMounts:
            - { name: settings, mountPath: /config, readOnly: true }
            - { name: secrets, mountPath: /secrets, readOnly: true }
            - { name: state, mountPath: /var/lib/evsnow }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: settings
          configMap: { name: evsnow }
        - name: secrets
          secret: { secretName: evsnow, defaultMode: 288 } # 0440
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        # Above max_dead_letters_mb, which is 1024.
        resources:
          requests: { storage: 2Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: evsnow
  labels: { app.kubernetes.io/name: evsnow }
spec:
  clusterIP: None
  # A replica that is in trouble must still be scraped.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: evsnow }
  ports:
    - { name: metrics, port: 9464, targetPort: metrics }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: evsnow
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: evsnow }
