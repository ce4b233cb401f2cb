# Judges the saved runs together. The ConfigMap p2pbench-hosts lists the nodes, in hosts.txt.
apiVersion: batch/v1
kind: Job
metadata:
  name: p2pbench-fleet
  labels:
    app.kubernetes.io/name: p2pbench
    app.kubernetes.io/component: fleet
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
      containers:
        - name: p2pbench
          image: p2pbench:0.2.1
          args: [fleet, /work/results, --expect-hosts=/work/hosts/hosts.txt]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: runs
              mountPath: /work/results
              readOnly: true
            - name: hosts
              mountPath: /work/hosts
              readOnly: true
      volumes:
        - name: runs
          persistentVolumeClaim:
            claimName: p2pbench-runs
        - name: hosts
          configMap:
            name: p2pbench-hosts
