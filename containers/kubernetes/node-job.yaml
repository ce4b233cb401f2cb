# Measures one node. Replace TARGET_NODE with its name, and both 8s with its number of GPUs.
# The pod waits until all of them are free.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: p2pbench-node-
  labels:
    app.kubernetes.io/name: p2pbench
    app.kubernetes.io/component: node
spec:
  # A second try could pass a node whose fault comes and goes.
  backoffLimit: 0
  # Waiting counts too, so the Job of a node that offers too few GPUs ends as well.
  activeDeadlineSeconds: 1800
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels:
        app.kubernetes.io/name: p2pbench
        app.kubernetes.io/component: node
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchFields:
                  - key: metadata.name
                    operator: In
                    values: ["TARGET_NODE"]
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
        # A node is often cordoned until it has passed.
        - key: node.kubernetes.io/unschedulable
          operator: Exists
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: p2pbench
          image: p2pbench:0.2.1
          args: [run, --host=$(NODE_NAME), --expect-gpus=8, --out=/work/results]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          # No limit on CPUs: a thread that is throttled gives false figures.
          resources:
            limits:
              nvidia.com/gpu: 8
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: runs
              mountPath: /work/results
      volumes:
        - name: runs
          persistentVolumeClaim:
            claimName: p2pbench-runs
