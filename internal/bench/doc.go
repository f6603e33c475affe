// Package bench measures real shadowd processes beside their peers. docs/performance.md gives the method and the figures.
package bench
