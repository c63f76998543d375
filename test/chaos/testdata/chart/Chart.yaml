{apiVersion: v2, name: chaos, version: 1.0.0}
