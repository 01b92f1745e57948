# Creates both pools as Kubernetes pools, then the deployments. It removes itself, so the next apply runs it again.
apiVersion: batch/v1
kind: Job
metadata:
  name: deploy
spec:
  backoffLimit: 10
  ttlSecondsAfterFinished: 60
  template:
    spec:
      restartPolicy: OnFailure
      securityContext: {runAsNonRoot: true}
      containers:
        - name: deploy
          image: subground:cpu
          args:
            - sh
            - -ec
            - |
              prefect work-pool create subground-cpu --type kubernetes --base-job-template /pools/cpu-pool.json --overwrite
              prefect work-pool create subground-gpu --type kubernetes --base-job-template /pools/a100-pool.json --overwrite
              prefect work-pool set-concurrency-limit subground-gpu "$GPUS"
              subground deploy --store "$STORE" --watch "$DUMPS" --profile "$PROFILE"
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: subground}
          env:
            - {name: PREFECT_API_URL, value: "http://server:4200/api"}
            - name: PREFECT_API_AUTH_STRING
              valueFrom:
                secretKeyRef: {name: prefect, key: auth-string}
          volumeMounts:
            - {name: pools, mountPath: /pools}
      volumes:
        - name: pools
          configMap: {name: pools}
