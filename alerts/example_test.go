package alerts_test

import (
	"fmt"
	"log"
	"time"

	"github.com/shadowd/shadowd/alerts"
	"github.com/shadowd/shadowd/shadow/gate"
	"github.com/shadowd/shadowd/shadow/projection"
)

func ExampleGenerate() {
	language, err := projection.Compile("user_language", projection.Spec{
		Document: "users/{id}", Fields: []string{"language"}, Value: `doc.?language.orValue("")`, TTL: 5 * time.Minute, Risk: "low",
	})
	if err != nil {
		log.Fatal(err)
	}
	// With no stages, a namespace gets the gates' defaults.
	file, err := alerts.Generate([]*projection.Namespace{language}, new(gate.Plan), alerts.DefaultRunbook)
	if err != nil {
		log.Fatal(err)
	}
	rules := file.Groups[0].Rules
	fmt.Println(rules[0].Record, rules[0].Labels, rules[0].Expr)
	for _, rule := range rules {
		if rule.Labels["severity"] == "page" {
			fmt.Println(rule.Alert)
		}
	}
	// Output:
	// namespace:shadowd_limit:max_stale map[namespace:user_language] vector(0.001)
	// ShadowdLiveStaleness
	// ShadowdDivergentRead
	// ShadowdCriticalStaleRead
}
