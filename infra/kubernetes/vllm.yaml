# LLaMA-2-70B for the paper profile's question filter. It needs two 80 GB A100s, and a token with access to the model.
apiVersion: v1
kind: Service
metadata:
  name: vllm
spec:
  selector: {app: vllm}
  ports:
    - port: 8000
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: vllm-models
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 200Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vllm
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: vllm}
  template:
    metadata:
      labels: {app: vllm}
    spec:
      # Kubernetes would set VLLM_PORT for the service, and vLLM reads that name as a setting of its own.
      enableServiceLinks: false
      automountServiceAccountToken: false
      nodeSelector: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: vllm
          image: vllm/vllm-openai:v0.11.0
          command: [vllm, serve, meta-llama/Llama-2-70b-chat-hf]
          args: [--tensor-parallel-size=2, --max-model-len=4096, --gpu-memory-utilization=0.95]
          env:
            - {name: VLLM_NO_USAGE_STATS, value: "1"}
            - {name: DO_NOT_TRACK, value: "1"}
            - {name: HF_HUB_DISABLE_TELEMETRY, value: "1"}
            - {name: HF_HOME, value: /models}
            - name: HF_TOKEN
              valueFrom:
                secretKeyRef: {name: subground, key: HF_TOKEN}
            - name: VLLM_API_KEY
              valueFrom:
                secretKeyRef: {name: subground, key: VLLM_API_KEY}
          resources:
            requests: {cpu: "8", memory: 64Gi}
            limits: {nvidia.com/gpu: 2}
          readinessProbe:
            httpGet: {path: /health, port: 8000}
          volumeMounts:
            - {name: models, mountPath: /models}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: vllm-models}
        - name: shared-memory
          emptyDir: {medium: Memory, sizeLimit: 8Gi}
