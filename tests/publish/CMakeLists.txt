resass_unit_test(publish-test SOURCES PublishTest.cpp LINK resass-publish)
