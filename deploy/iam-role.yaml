# gcloud iam roles create shadowdReader --project PROJECT --file deploy/iam-role.yaml
title: shadowd reader
description: Read Firestore documents by name. It can't list, query or write.
stage: GA
includedPermissions:
  - datastore.entities.get
