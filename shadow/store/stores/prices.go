package stores

// Price is what a backend lists for a million operations on small values, in
// US dollars. It leaves out free quotas, discounts, storage, cleanup and traffic.
type Price struct {
	PerMillionReads, PerMillionWrites float64
	// Basis says which list price this is, and where it was read.
	Basis string
}

var listPrices = map[string]Price{
	"firestore": {0.30, 0.90,
		"list price in a single US region, as quoted at airbyte.com/data-engineering-resources/google-firestore-pricing"},
	"dynamodb": {0.125, 0.625,
		"on-demand list price in US East, for reads to 4 KB and writes to 1 KB, as quoted at airbyte.com/data-engineering-resources/dynamodb-pricing"},
	"d1": {0.001, 1.00,
		"Workers Paid list price for one row, without index rows or Worker requests, as quoted at github.com/api-evangelist/cloudflare-d1"},
}

// ListPrice reports false for a backend that is not billed by the operation.
func ListPrice(rawURL string) (Price, bool) {
	price, billed := listPrices[Backend(rawURL)]
	return price, billed
}
