# kubectl apply -k infra/kubernetes, once the secrets exist. See docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: subground
resources:
  - database.yaml
  - server.yaml
  - workers.yaml
  - deploy.yaml
  - vllm.yaml
  - network.yaml
configMapGenerator:
  - name: pools
    files:
      - cpu-pool.json
      - a100-pool.json
  - name: settings
    literals:
      - STORE=s3://my-bucket/store
      - DUMPS=s3://my-bucket/dumps
      - PROFILE=paper
      - GPUS=2
