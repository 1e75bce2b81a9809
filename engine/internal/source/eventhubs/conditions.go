package eventhubs

import (
	"errors"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
)

// A condition is the reason with which Event Hubs has refused a request or ended a link.
type condition int

const (
	noCondition condition = iota
	stolen
	firewalled
	unauthorized
	tooManyConnections
	// linkNotFound may mean the hub or the consumer group.
	linkNotFound
	hubNotFound
	disabled
	notAllowed
	throttled
	linkClosed
	badPosition
)

// conditionCodes are AMQP's error conditions, and the statuses of management requests. The first that matches counts.
var conditionCodes = []struct {
	condition condition
	codes     []string
}{
	{stolen, []string{"amqp:link:stolen"}},
	{firewalled, []string{"Ip has been prevented to connect"}},
	{tooManyConnections, []string{"ConnectionsQuotaExceeded"}},
	{unauthorized, []string{"amqp:unauthorized-access", "status code 401"}},
	{linkNotFound, []string{"amqp:not-found"}},
	{hubNotFound, []string{"status code 404"}},
	{disabled, []string{"com.microsoft:entity-disabled"}},
	{notAllowed, []string{"amqp:link:message-size-exceeded", "amqp:not-allowed"}},
	{throttled, []string{"com.microsoft:server-busy", "amqp:resource-limit-exceeded", "status code 503"}},
	{linkClosed, []string{"amqp:link:detach-forced"}},
	{badPosition, []string{"com.microsoft:argument-"}},
}

// conditionOf is the only place that looks into the text of an SDK's error. It has to: the SDK's errors
// do not unwrap, and their own codes report most conditions, a refused attach too, as a lost connection.
func conditionOf(err error) condition {
	text := err.Error()
	for _, each := range conditionCodes {
		if slices.ContainsFunc(each.codes, func(code string) bool { return strings.Contains(text, code) }) {
			return each.condition
		}
	}
	if sdk, ok := errors.AsType[*azeventhubs.Error](err); ok && sdk.Code == azeventhubs.ErrorCodeUnauthorizedAccess {
		return unauthorized
	}
	return noCondition
}
