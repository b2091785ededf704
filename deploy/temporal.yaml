# These make steps faster. Surefoot is correct without them.
system.enableActivityEagerExecution: [{value: true}]
history.transferProcessorMaxPollRPS: [{value: 1000}]
history.timerProcessorMaxPollRPS: [{value: 1000}]
history.timerProcessorMaxTimeShift: [{value: 20ms}]
