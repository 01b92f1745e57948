# These workers only start a Kubernetes job for each run, so an A100 is held only while a stage needs it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: worker
data:
  PREFECT_API_URL: http://server:4200/api
  PREFECT_INTEGRATIONS_KUBERNETES_OBSERVER_NAMESPACES: subground
  # Jobs get the server's password by reference, not in clear in their manifests.
  PREFECT_INTEGRATIONS_KUBERNETES_WORKER_API_AUTH_STRING_SECRET_NAME: prefect
  PREFECT_INTEGRATIONS_KUBERNETES_WORKER_API_AUTH_STRING_SECRET_KEY: auth-string
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: worker
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: worker
rules:
  - apiGroups: [""]
    resources: [pods, pods/log, pods/status, events]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: worker
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: worker}
subjects:
  - {kind: ServiceAccount, name: worker}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cpu-worker
spec:
  selector:
    matchLabels: {app: cpu-worker}
  template:
    metadata:
      labels: {app: cpu-worker}
    spec:
      serviceAccountName: worker
      securityContext: {runAsNonRoot: true}
      containers:
        - name: worker
          image: subground:cpu
          args: [prefect, worker, start, --pool, subground-cpu, --type, kubernetes, --no-create-pool-if-not-found]
          envFrom:
            - configMapRef: {name: worker}
          env:
            - name: PREFECT_API_AUTH_STRING
              valueFrom:
                secretKeyRef: {name: prefect, key: auth-string}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpu-worker
spec:
  selector:
    matchLabels: {app: gpu-worker}
  template:
    metadata:
      labels: {app: gpu-worker}
    spec:
      serviceAccountName: worker
      securityContext: {runAsNonRoot: true}
      containers:
        - name: worker
          image: subground:cpu
          args: [prefect, worker, start, --pool, subground-gpu, --type, kubernetes, --no-create-pool-if-not-found]
          envFrom:
            - configMapRef: {name: worker}
          env:
            - name: PREFECT_API_AUTH_STRING
              valueFrom:
                secretKeyRef: {name: prefect, key: auth-string}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
