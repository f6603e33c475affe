# A DynamoDB table for shadowd's store, with its TTL and least-privilege access.

terraform {
  required_version = ">= 1.5"
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 5.0" }
  }
}

variable "table" {
  type    = string
  default = "shadowd_cache"
}

variable "writers" {
  description = "Names of the IAM roles that use the store."
  type        = set(string)
  default     = []
}

variable "readers" {
  description = "Names of the IAM roles that only observe it."
  type        = set(string)
  default     = []
}

locals {
  read_actions = ["dynamodb:GetItem", "dynamodb:BatchGetItem"]
  # PutItem also covers the puts of TransactWriteItems, and BatchWriteItem covers deletes.
  write_actions = concat(local.read_actions, ["dynamodb:PutItem", "dynamodb:BatchWriteItem"])
  grants = merge(
    { for role in var.readers : role => local.read_actions },
    { for role in var.writers : role => local.write_actions },
  )
}

resource "aws_dynamodb_table" "store" {
  name         = var.table
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "pk"

  attribute {
    name = "pk"
    type = "S"
  }

  ttl {
    attribute_name = "ttl"
    enabled        = true
  }
}

resource "aws_iam_role_policy" "store" {
  for_each = local.grants
  name     = "${var.table}-store"
  role     = each.key
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = each.value, Resource = aws_dynamodb_table.store.arn }]
  })
}

output "url" {
  description = "For shadow.url or live.url."
  value       = "dynamodb://${aws_dynamodb_table.store.name}?region=${split(":", aws_dynamodb_table.store.arn)[3]}"
}
