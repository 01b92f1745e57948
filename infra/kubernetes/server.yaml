apiVersion: v1
kind: Service
metadata:
  name: server
spec:
  selector: {app: server}
  ports:
    - port: 4200
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: server
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: server}
  template:
    metadata:
      labels: {app: server}
    spec:
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true}
      containers:
        - name: server
          image: subground:cpu
          args: [prefect, server, start, --host, 0.0.0.0]
          env:
            - {name: PREFECT_SERVER_UI_API_URL, value: /api}
            - {name: PREFECT_SERVER_CORS_ALLOWED_ORIGINS, value: "http://127.0.0.1:4200"}
            - {name: PREFECT_SERVER_DATABASE_DRIVER, value: postgresql+asyncpg}
            - {name: PREFECT_SERVER_DATABASE_HOST, value: database}
            - {name: PREFECT_SERVER_DATABASE_NAME, value: prefect}
            - {name: PREFECT_SERVER_DATABASE_USER, value: prefect}
            - name: PREFECT_SERVER_DATABASE_PASSWORD
              valueFrom:
                secretKeyRef: {name: prefect, key: database-password}
            - name: PREFECT_SERVER_API_AUTH_STRING
              valueFrom:
                secretKeyRef: {name: prefect, key: auth-string}
          readinessProbe:
            httpGet: {path: /api/health, port: 4200}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
