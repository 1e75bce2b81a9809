//go:build unix

package e2e

import (
	"flag"
	"path"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

// selectQuickTests makes -short run only quickTests, unless -run chooses the tests.
func selectQuickTests() {
	flag.Parse()
	if !testing.Short() || flag.Lookup("test.run").Value.String() != "" {
		return
	}
	var names []string
	for _, test := range quickTests {
		qualified := runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name()
		names = append(names, strings.TrimPrefix(path.Ext(qualified), "."))
	}
	must(0, flag.Set("test.run", "^("+strings.Join(names, "|")+")$"))
}

// needsProcess skips a test under -short. A quick test can thus have a subtest on Postgres, MinIO or RabbitMQ.
func needsProcess(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short starts no other process")
	}
}

// quickTests are this package's share of `make test-quick`. Each runs the engine in this process, and takes
// two seconds or so at most. The list is explicit because all the in-process tests together would not fit in 30 s.
var quickTests = []func(*testing.T){
	// control_test.go
	TestEveryBackendMeetsTheContract,
	TestPythonsRowsResumeAtTheRightEventAndOursAreItsKind,
	TestATableOfTheWrongShapeIsNamedColumnByColumn,
	TestWithoutHybridTablesOnlyLocalOwnershipWorks,
	TestNoWarehouseIsWokenWithoutNeed,

	// reload_test.go
	TestAMappingThatAReloadCannotStartStopsNoOther,
	TestAReloadKeepsAPauseAndMayReplaceTheOnlyMapping,
	TestAStopDuringAReloadStartsNothing,

	// data_test.go
	TestEveryBodyArrivesWhole,
	TestTheRowIsPythons,
	TestThePositionWaitsForADeadLetterToBeStored,
	TestARejectedRowIsCountedOnceAndStopsNothing,

	// delivery_test.go
	TestEventsLandAndARestartAddsOnlyNewOnes,
	TestDocumentedRepliesATokenAndACustomPipeWorkToo,
	TestAnAcceptedAppendIsNotDurable,
	TestAnInvalidatedChannelReplaysFromItsToken,
	TestAnAppendThatFailsDuringRecoveryDecidesNothing,
	TestALostReply,
	TestARetainedAcknowledgementIsWaitedForAndNotSentAgain,
	TestAHubThatWasMadeAgainFailsTheMapping,
	TestACheckpointThatDoesNotApplyFailsTheMapping,
	TestExpiredEventsAreCountedAndReadingGoesOn,
	TestTokensThatExpireWhileIdleAreRenewed,
	TestGapsAndOpaqueOffsets,
	TestATokenAheadOfTheCheckpointWinsAndGetsItsOffset,
	TestLatestIsSavedBeforeTheFirstRead,
	TestARequestTakesAllThatHasGathered,
	TestAStuckMappingStarvesNoOther,
	TestOneFailureStopsTheOthersUnlessTheyAreToKeepGoing,
	TestAReaderOutsideTheOwnershipTableIsGivenWayTo,
	TestAnIdleMappingWritesNothing,

	// export_test.go
	TestEachKindOfRowGivesItsJSON,
	TestAnEmptyPollRunsOneStatementAndAFalsePositiveIsConsumed,
	TestAKafkaOutageHoldsTheCommitAndRepeatsNothing,
	TestAStopOrAFailureRollsBack,
	TestAnInsertThatArrivesAfterItsRollbackConsumesNothing,

	// kafka_faults_test.go
	TestLatestSkipsNothingAtARestartWhereAStoppedGroupIsHidden,
	TestAnIdleStreamHoldsOneConnection,
	TestEachMistakeIsReportedOnce,

	// kafka_test.go
	TestLatestSkipsOnlyWhatWasThereAtTheStart,
	TestStreamingOnlyLooksAtATableThatIsThere,
	TestExpiredOffsetsAreCounted,
	TestColumnsUnwrapAndOverrides,
	TestATopicThatComesToCollideLeavesTheFirstRunning,
	TestAGroupIsNotTakenForAnotherTable,
	TestKafkaOAuth,

	// limits_test.go
	TestLargeMessagesAreHeldWithinTheBudget,
	TestAQueueWhoseMemoryIsFullStillStopsCleanly,
	TestOnlyWatchedConnectionsStayOpenToAHub,
	TestAMappingThatNeverStartedHasNoLag,

	// odd_events_test.go
	TestValuesOfAnyAMQPTypeBecomeRows,
	TestEventsFromBeforeThePositionAreNotSentAgain,
	TestATokenGetsItsOwnOffsetFromALinkThatStartsEarly,
	TestAQueueTakesValuesOfAnyAMQPType,
	TestASingleRefusalForSizeMakesNoDeadLetter,
	TestAGapThatOnlyOneLinkHasIsNotPassed,

	// ops_test.go
	TestDoctorNamesEachFaultWithItsFix,

	// program_test.go
	TestALateAcknowledgementIsCheckpointedButTheRunHasFailed,
	TestAMissingTableOrGroupIsNamed,

	// promised_test.go
	TestPromisedSettings,

	// queue_test.go
	TestMessagesAreHeldThroughAnOutageAndACleanStopRepeatsNone,
	TestARequestThatIsTooLargeIsSentAgainFromWhatIsHeld,
	TestEveryBodyForm,
	TestAFailoverAndABrokersOwnCap,
	TestAStandbyThatRefusesTheLinkIsLeftAgain,
	TestAStopRightAfterManyAcceptancesLeavesNoneBehind,

	// replay_test.go
	TestAFloodOfOlderLettersListsAndReplaysOnceEach,

	// sessions_test.go
	TestCopyCommitsWhereTheAccountHasAutocommitOff,
	TestCheckpointsCommitWhereTheAccountHasAutocommitOff,
	TestAnExportIsWholeWhereTheAccountCutsResultsShort,

	// signals_test.go
	TestAHandlerThatBlocksHoldsUpNoEmbeddedEngine,

	// smoke_test.go
	TestElasticRejectionsAreReadFromTheErrorTable,

	// staged_test.go
	TestFilesAreBoundedInSize,

	// stored_test.go
	TestAHubResumesFromWhatWasStored,
	TestStoredSettingsMeanWhatTheyDid,

	// tables_test.go
	TestAnUnwrappedMemberMayGoIntoAColumnOfAnyType,
	// Shaping.
	TestAPreviewOfAHubOrItsCaptureHasTheRowsOfARun,
	TestAPreviewLeavesARunningHubMappingAlone,
	TestAPreviewFindsAHubsNewestEventsAcrossGaps,
	TestAReplayShapesWithTodaysSettings,
	TestAReopenSendsWholeEventsAgainFromTheToken,
	TestARowDoesNotHoldAQueuesCreditBehindFilteredMessages,
	TestAzuresRegistryAndContainerFilesOnAHub,
	TestWhatFitsNoColumnIsKeptInExtra,
}
