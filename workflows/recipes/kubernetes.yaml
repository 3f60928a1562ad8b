# Runs a workflow every night in Kubernetes. NOT RUN: unlike the other recipes, this one is untried.
# It needs an image with semspace installed, and a volume with the workflow file.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: semspace
spec:
  schedule: "30 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: semspace
              image: your-registry/semspace
              command: [semspace, run, /data/news/workflow.toml]
              resources:
                limits: { cpu: "4", memory: 8Gi }
              volumeMounts:
                - { name: data, mountPath: /data }
          volumes:
            - name: data
              persistentVolumeClaim: { claimName: news }
