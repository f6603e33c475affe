# A Firestore database for shadowd's store, with its TTL policies and least-privilege access.

terraform {
  required_version = ">= 1.5"
  required_providers {
    google = { source = "hashicorp/google", version = ">= 5.0" }
  }
}

variable "project" {
  type = string
}

variable "location" {
  description = "A Firestore location, such as us-central1."
  type        = string
}

variable "database" {
  description = "A new database. IAM can't be narrowed to a collection, so don't share the app's."
  type        = string
  default     = "shadowd"
}

variable "prefix" {
  description = "Begins the names of the three collections."
  type        = string
  default     = "shadowd"
}

variable "writers" {
  description = "IAM members that use the store, such as serviceAccount:shadowd@PROJECT.iam.gserviceaccount.com."
  type        = set(string)
  default     = []
}

variable "readers" {
  description = "IAM members that only observe it."
  type        = set(string)
  default     = []
}

locals {
  collections = toset([for name in ["cache", "blobs", "blob_chunks"] : "${var.prefix}_${name}"])
  permissions = {
    reader = ["datastore.entities.get"]
    writer = ["datastore.entities.get", "datastore.entities.create", "datastore.entities.update", "datastore.entities.delete"]
  }
  grants = merge(
    { for member in var.readers : member => "reader" },
    { for member in var.writers : member => "writer" },
  )
}

resource "google_firestore_database" "store" {
  project     = var.project
  name        = var.database
  location_id = var.location
  type        = "FIRESTORE_NATIVE"
}

resource "google_firestore_field" "ttl" {
  for_each   = local.collections
  project    = var.project
  database   = google_firestore_database.store.name
  collection = each.key
  field      = "expireAt"

  ttl_config {}
  index_config {}
}

# The store never queries, and an index on a rising value such as expiresAt is a hot spot.
resource "google_firestore_field" "unindexed" {
  for_each   = local.collections
  project    = var.project
  database   = google_firestore_database.store.name
  collection = each.key
  field      = "*"

  index_config {}
}

resource "google_project_iam_custom_role" "store" {
  for_each    = local.permissions
  project     = var.project
  role_id     = "${substr(replace(var.database, "-", "_"), 0, 50)}_store_${each.key}"
  title       = "shadowd store ${each.key}"
  permissions = each.value
}

resource "google_project_iam_member" "store" {
  for_each = local.grants
  project  = var.project
  member   = each.key
  role     = google_project_iam_custom_role.store[each.value].name

  condition {
    title      = "only ${var.database}"
    expression = "resource.name == \"projects/${var.project}/databases/${google_firestore_database.store.name}\""
  }
}

output "url" {
  description = "For shadow.url or live.url."
  value       = "firestore://${var.project}/${google_firestore_database.store.name}?prefix=${var.prefix}"
}
