# A pod that starts only if its GPUs work. Copy the init container into your own pods, and replace
# each 8 with the number of GPUs that the workload asks for.
apiVersion: v1
kind: Pod
metadata:
  name: p2pbench-preflight
spec:
  # Otherwise a failed check is repeated on the same node until it passes.
  restartPolicy: Never
  tolerations:
    - key: nvidia.com/gpu
      operator: Exists
  initContainers:
    - name: p2pbench
      image: p2pbench:0.2.1
      args:
        - run
        - --profile=quick
        - --host=$(NODE_NAME)
        - --expect-gpus=8
        - --no-save
        - --allow-unknown
        - --format=line
      env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
      resources:
        limits:
          nvidia.com/gpu: 8
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      terminationMessagePolicy: FallbackToLogsOnError
  containers:
    # Stands for the workload.
    - name: workload
      image: p2pbench:0.2.1
      args: [info]
      resources:
        limits:
          nvidia.com/gpu: 8
