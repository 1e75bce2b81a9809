//go:build linux

package main

import (
	"context"
	"os"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/klauspost/compress/zstd"

	"evsnow/config"
	"evsnow/engine/internal/source/eventhubs"
)

// hubFloor is the baseline for CPU. It only receives every event with the SDK, and compresses the bodies.
func hubFloor(args []string) {
	const batch = 1000
	ctx := context.Background()
	hub := must(eventhubs.HubOf(&config.Config{Settings: config.Settings{CAFile: os.Getenv("EVSNOW_CA_FILE")}}, config.Route{Hub: &config.EventHub{
		Name:          args[0],
		ConsumerGroup: "$Default",
		HubOptions:    config.HubOptions{ConnectionString: config.Secret(os.Getenv("AZURE_EVENTHUB_CONNECTION_STRING"))},
	}}))
	client := must(hub.Consumer(""))
	encoder := must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest)))
	var partitions sync.WaitGroup
	for _, extent := range must(hub.Extents(ctx)) {
		partitions.Go(func() {
			link := must(client.NewPartitionClient(extent.Partition, &azeventhubs.PartitionClientOptions{
				StartPosition: azeventhubs.StartPosition{Earliest: new(true)}, Prefetch: batch,
			}))
			var bodies, packed []byte
			for left := int(extent.Newest.Sequence + 1); left > 0; {
				events := must(link.ReceiveEvents(ctx, min(left, batch), nil))
				bodies = bodies[:0]
				for _, event := range events {
					bodies = append(bodies, event.Body...)
				}
				packed, left = encoder.EncodeAll(bodies, packed[:0]), left-len(events)
			}
		})
	}
	partitions.Wait()
}
