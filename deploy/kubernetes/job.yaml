# One training on a cluster of its own, which is removed when the command ends. After common.yaml:
#
#     sed s,REGISTRY,your.registry, deploy/kubernetes/job.yaml | kubectl apply -f -
#     kubectl -n citp logs -f citp-train-runner
#
# After a failure, delete the job and apply it again. It resumes from the work store.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata: {name: citp-train, namespace: citp}
spec:
  cluster:
    spec:
      worker:
        replicas: 8
        spec: &pod
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          volumes:
            - {name: data, persistentVolumeClaim: {claimName: citp-data}}
            - {name: tls, secret: {secretName: citp-tls, defaultMode: 0440}}
            - {name: tmp, emptyDir: {}}
          containers:
            - &container
              name: worker
              image: REGISTRY/citp-dask
              # The operator takes a worker's name for that of its Deployment.
              args: [dask, worker, "--name=$(DASK_WORKER_NAME)", "--host=$(POD_IP)", --nthreads=1,
                     --memory-limit=4GiB, --no-dashboard, "--dashboard-address=127.0.0.1:0"]
              envFrom: [{configMapRef: {name: citp-settings}}]
              env:
                - {name: DASK_SCHEDULER_ADDRESS, value: "tls://citp-train-scheduler:8786"}
                - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
              resources: {limits: {cpu: "1", memory: 4Gi}}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: data, mountPath: /data}
                - {name: tls, mountPath: /tls, readOnly: true}
                - {name: tmp, mountPath: /tmp}
      scheduler:
        spec:
          <<: *pod
          containers:
            - <<: *container
              name: scheduler
              args: [dask, scheduler, "--host=$(POD_IP)", "--dashboard-address=127.0.0.1:8787"]
              ports: [{name: tcp-comm, containerPort: 8786}]
              readinessProbe: {tcpSocket: {port: tcp-comm}}
        service:
          type: ClusterIP
          selector: {dask.org/cluster-name: citp-train, dask.org/component: scheduler}
          ports: [{name: tcp-comm, port: 8786}]
  job:
    spec:
      <<: *pod
      # The operator removes the cluster only once this pod has ended, so it must not restart.
      restartPolicy: Never
      containers:
        - <<: *container
          name: train
          args: [citp, train, /data/train.csv, -o, /data/model.zarr]
          env:
            - {name: DASK_SCHEDULER_ADDRESS, value: "tls://citp-train-scheduler:8786"}
            # The scheduler's pod may be the last to get its node and its image.
            - {name: DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT, value: 15m}
