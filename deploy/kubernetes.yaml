# Two gateways that share their conversations through Valkey. They need the secret of docs/team.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolsieve
spec:
  replicas: 2
  selector:
    matchLabels: { app: toolsieve }
  template:
    metadata:
      labels: { app: toolsieve }
    spec:
      # A service named toolsieve would set variables such as TOOLSIEVE_PORT.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: toolsieve }
      containers:
        - name: toolsieve
          # Push the image to your registry, and name it here.
          image: toolsieve:local
          ports:
            - { name: http, containerPort: 8787 }
          env:
            - { name: TOOLSIEVE_UPSTREAM, value: "https://api.openai.com" }
            - name: TOOLSIEVE_CLIENT_KEY
              valueFrom: { secretKeyRef: { name: toolsieve, key: client-key } }
            - name: VALKEY_PASSWORD
              valueFrom: { secretKeyRef: { name: toolsieve, key: valkey-password } }
            - { name: TOOLSIEVE_STATE, value: "redis://:$(VALKEY_PASSWORD)@valkey:6379" }
            - { name: TOOLSIEVE_DRAIN_TIMEOUT, value: "110" }
            # Within the memory limit below.
            - { name: TOOLSIEVE_MAX_IN_FLIGHT, value: 512MB }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /healthz, port: http }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          lifecycle:
            # The service goes on sending requests for a moment after a pod is told to end.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 250m, memory: 384Mi }
            limits: { memory: 1536Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: files, mountPath: /var/lib/toolsieve }
      volumes:
        - { name: files, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: toolsieve
spec:
  selector: { app: toolsieve }
  ports:
    - { name: http, port: 8787, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: toolsieve
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: toolsieve }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: valkey
spec:
  serviceName: valkey
  replicas: 1
  selector:
    matchLabels: { app: valkey }
  template:
    metadata:
      labels: { app: valkey }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: valkey
          image: valkey/valkey:8
          args:
            - valkey-server
            - --requirepass
            - $(VALKEY_PASSWORD)
            - --appendonly
            - "yes"
            - --maxmemory
            - 512mb
            - --maxmemory-policy
            - allkeys-lru
          env:
            - name: VALKEY_PASSWORD
              valueFrom: { secretKeyRef: { name: toolsieve, key: valkey-password } }
          ports:
            - { name: valkey, containerPort: 6379 }
          readinessProbe:
            tcpSocket: { port: valkey }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 2Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: valkey
spec:
  clusterIP: None
  selector: { app: valkey }
  ports:
    - { name: valkey, port: 6379, targetPort: valkey }
