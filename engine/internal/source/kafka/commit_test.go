package kafka

import (
	"context"
	"testing"

	"evsnow/config"
	"evsnow/engine/internal/flow"
	"evsnow/engine/internal/source"
	standin "evsnow/engine/internal/standin/kafka"
)

type env struct{ source.Env }

func (env) Settings() *config.Config { return &config.Config{} }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAPartitionThatComesBackNeverMovesItsCommitBack(t *testing.T) {
	brokers := must(standin.Start())
	defer brokers.Close()
	must(0, brokers.CreateTopic("orders", 1, nil))
	r := config.Route{Stream: &config.Stream{Group: "g", Topics: []string{"orders"}}, Kafka: &config.KafkaSource{
		KafkaCluster: config.KafkaCluster{Brokers: brokers.ListenAddrs()}, SessionTimeout: 30, DiscoveryInterval: 10,
	}}
	server := must(dial(env{}, r))
	defer server.Close()
	m := must(server.Join(t.Context(), source.Joining{Route: func() config.Route { return r }})).Source.(*member)
	defer func() { must(0, m.Close(t.Context())) }()
	joining, joined := context.WithCancel(t.Context())
	must(0, m.Assign(joining, func(flow.Assignment) { joined() }))
	save := func(sequence int64) int64 {
		must(0, m.Save(t.Context(), []flow.Checkpoint{{Partition: "orders/0", Position: flow.Position{Sequence: sequence}}}))
		return must(m.Load(t.Context()))[0].Sequence
	}

	// 20 stands for what another member commits meanwhile.
	save(20)
	m.lost(t.Context(), nil, nil)
	m.assigned(t.Context(), nil, map[string][]int32{"orders": {0}})
	if stale, later := save(10), save(30); stale != 20 || later != 30 {
		t.Errorf("the commit went to %d and then to %d", stale, later)
	}
}
